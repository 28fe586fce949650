gputally_library(gputally_encoding plugins/common/encoding
  SOURCES json_text.cpp metric_selection.cpp
  USES gputally_model)
