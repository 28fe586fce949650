# gputally in Telegraf on every node, for Prometheus to scrape. It needs no API access.
# Apply one of ../overlays, which add what each platform's GPUs need.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: gputally
resources:
  - namespace.yaml
  - daemonset.yaml
configMapGenerator:
  - name: gputally
    files: [telegraf.conf]
images:
  # Build this image from examples/Containerfile, push it to your registry, and name it here.
  - {name: gputally-telegraf, newName: registry.invalid/gputally-telegraf, newTag: latest}
