# For the contrib distribution of the OpenTelemetry Collector. Written from its documentation, and not run;
# the tests send the same protocol with OpenTelemetry's Python exporter.
# Set ODDLINK_URL and ODDLINK_TOKEN in the Collector's environment.

extensions:
  file_storage:
    directory: /var/lib/otelcol/oddlink
    create_directory: true

receivers:
  filelog:
    include: [/var/log/auth.log, /var/log/secure]
    storage: file_storage
  # On Windows, here and in the pipeline:
  # windowseventlog:
  #   channel: Security
  #   storage: file_storage

processors:
  batch:
    timeout: 1s
    send_batch_size: 2000
    send_batch_max_size: 2000 # about 10 MB of Windows events

exporters:
  otlphttp/oddlink:
    # /v1/logs is added to this. Without /v1/graphs/NAME the logs go to the token's graph.
    endpoint: ${env:ODDLINK_URL}/v1/graphs/default
    headers:
      Authorization: Bearer ${env:ODDLINK_TOKEN}
    retry_on_failure:
      max_elapsed_time: 0s # never give up
    sending_queue:
      storage: file_storage
      num_consumers: 1 # keeps the logons in order

service:
  extensions: [file_storage]
  pipelines:
    logs:
      receivers: [filelog]
      processors: [batch]
      exporters: [otlphttp/oddlink]
