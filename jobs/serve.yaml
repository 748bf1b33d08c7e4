# The application of `rstray serve`, for a cluster whose nodes have rstray installed:
#   serve deploy jobs/serve.yaml
# To listen beyond each node's loopback, change the host and set RSTRAY_API_KEY in the nodes'
# environment. Without the key, requests from outside are refused.
http_options:
  host: 127.0.0.1
  port: 8000
logging_config:
  enable_access_log: false
applications:
  - name: rstray
    route_prefix: /
    import_path: rstray.distributed.serving.deployments:build
    args:  # the options of `rstray serve`
      model: fast
      max_replicas: 8
      allow: []
      allow_read: []
