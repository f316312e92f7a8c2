schemaVersion: 1
id: fleet-report.report-host
title: Report on one host

inputs:
  type: object
  required: [host, commands]
  properties:
    host: { type: string }
    commands: { type: array, items: { type: string } }

steps:
  - id: look
    action: environment:report
    runOn: { service: ssh.host, with: { connection: { $ref: inputs.host } } }
    allowFailure: true
    timeout: 10m
    # Add what the hosts must offer: python: { version: ">=3.10" }, npu: { min_chips: 8 }
    with: { commands: { $ref: inputs.commands } }

# The host's row.
outputs:
  host: { $ref: inputs.host }
  survey: { $ref: steps.look.status }
  ok: { $ref: steps.look.output.ok, default: false }
  system: { $ref: steps.look.output.system.distribution, default: null }
  cpus: { $ref: steps.look.output.system.cpus, default: null }
  memory_mb: { $ref: steps.look.output.system.memory_mb, default: null }
  accelerators: { $ref: steps.look.output.npu.message, default: null }
  python: { $ref: steps.look.output.python.version, default: null }
  report: { $ref: steps.look.output.report_path, default: null }
