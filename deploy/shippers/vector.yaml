# Written from Vector's documentation, and not run. Set ODDLINK_URL and ODDLINK_TOKEN in Vector's environment.
# Add any other source of logons to `inputs`: oddlink tells the formats apart, and ignores what is no logon.

sources:
  sshd:
    type: journald
    include_matches:
      SYSLOG_IDENTIFIER: [sshd, sshd-session, sshd-auth]

sinks:
  oddlink:
    type: http
    inputs: [sshd]
    uri: ${ODDLINK_URL}/v1/graphs/default/events
    auth:
      strategy: bearer
      token: ${ODDLINK_TOKEN}
    encoding:
      codec: json
    compression: gzip
    batch:
      timeout_secs: 1
    request:
      concurrency: 1 # keeps the logons in order
    healthcheck:
      uri: ${ODDLINK_URL}/v1/graphs/default/events
    buffer:
      type: disk
      max_size: 536870912
    acknowledgements:
      enabled: true
