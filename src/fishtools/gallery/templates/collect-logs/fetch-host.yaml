schemaVersion: 1
id: collect-logs.fetch-host
title: Fetch from one host

inputs:
  type: object
  required: [host, logs, into]
  properties:
    host: { type: string, pattern: '^[^./\\][^/\\]*$' }
    logs: { type: string }
    into: { type: string, format: path }

steps:
  - id: download
    action: ssh:download
    allowFailure: true
    timeout: 30m
    with:
      connection: { $ref: inputs.host }
      source: { $ref: inputs.logs }
      destination: { $format: "{inputs.into}/{inputs.host}/logs" }

outputs:
  host: { $ref: inputs.host }
  status: { $ref: steps.download.status }
  files: { $ref: steps.download.output.files, default: 0 }
  bytes: { $ref: steps.download.output.bytes, default: 0 }
