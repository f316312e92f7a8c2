schemaVersion: 1
id: collect-logs
title: Collect logs from many hosts into one archive
description: >-
  Downloads a log file or folder from every host over SSH, and packs them with a folder for each host, for
  an incident review or a vendor. A host that is down is listed, and does not stop the rest.
tags: [fleet operations, logs, incident, diagnostics]

inputs:
  type: object
  required: [hosts, logs]
  properties:
    hosts: { type: array, minItems: 1, uniqueItems: true, items: { type: string }, description: "SSH connections, aliases or user@host." }
    logs: { type: string, description: The file or folder on each host. }
    folder: { type: string, format: path, default: ., description: Where to put the archive. }

steps:
  - id: gather
    workflow: ./collect-logs/fetch-host.yaml
    foreach: { items: { $ref: inputs.hosts }, concurrency: 8 }
    with: { host: { $ref: item }, logs: { $ref: inputs.logs }, into: { $format: "{run.dir}/gathered" } }

  - id: found
    action: std:glob
    with: { path: { $ref: run.dir }, pattern: "gathered/**" }

  - id: nothing
    when: { left: { $ref: steps.found.output.count }, op: eq, right: 0 }
    action: std:fail
    with: { message: No host gave any logs. The run's record has their errors. }

  - id: contents
    action: std:write_csv
    with: { path: { $format: "{run.dir}/gathered/hosts.csv" }, rows: { $ref: steps.gather.output } }

  - id: pack
    action: std:archive
    with:
      source: { $format: "{run.dir}/gathered" }
      path: { $format: "{inputs.folder}/logs-{run.id}.tar.gz" }

  # Not in `finally`: a resumed run needs the logs of the hosts that it does not ask again.
  - id: tidy
    action: std:remove
    with: { path: { $format: "{run.dir}/gathered" }, recursive: true }

outputs:
  archive: { $ref: steps.pack.output.path }
  hosts: { $ref: steps.gather.output }
