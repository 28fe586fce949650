gputally_library(gputally_encoding plugins/common/encoding SOURCES json_text.cpp USES gputally_model)
