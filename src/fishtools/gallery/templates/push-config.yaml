schemaVersion: 1
id: push-config
title: Push a config file to hosts, one at a time
description: >-
  A rolling change over SSH. Each host gets the file and runs your reload command. At the first host where
  that fails, the old file is put back and the remaining hosts are left alone.
tags: [fleet operations, configuration, rollout, fleet]

inputs:
  type: object
  required: [hosts, file, destination, reload]
  properties:
    hosts: { type: array, minItems: 1, items: { type: string }, description: "SSH connections, aliases or user@host." }
    file: { type: string, format: path, description: The new file. }
    destination: { type: string, pattern: "^/.*[^/]$", description: The file's absolute path on each host. }
    reload:
      type: array
      minItems: 1
      items: { type: string }
      description: A command that fails if the file is bad, such as [nginx, -s, reload].

steps:
  - id: new
    action: std:checksum
    with: { path: { $ref: inputs.file } }

  - id: hosts
    workflow: ./push-config/update-host.yaml
    foreach: { items: { $ref: inputs.hosts }, concurrency: 1 }
    with:
      host: { $ref: item }
      file: { $ref: inputs.file }
      sha256: { $ref: steps.new.output.digest }
      destination: { $ref: inputs.destination }
      reload: { $ref: inputs.reload }

outputs:
  sha256: { $ref: steps.new.output.digest }
  hosts: { $ref: steps.hosts.output }
