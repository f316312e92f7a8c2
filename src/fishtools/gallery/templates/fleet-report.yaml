schemaVersion: 1
id: fleet-report
title: Report on every machine of a fleet
description: >-
  Runs the environment report on each host over SSH, with nothing installed there, and returns one table of
  their systems, accelerators and Pythons. A host that does not answer gets a row too.
tags: [fleet operations, inventory, environment, gpu, survey]

inputs:
  type: object
  required: [hosts]
  properties:
    hosts: { type: array, minItems: 1, items: { type: string }, description: "SSH connections, aliases or user@host." }
    commands: { type: array, items: { type: string }, default: [], description: Programs that each host must have. }

steps:
  - id: survey
    workflow: ./fleet-report/report-host.yaml
    foreach: { items: { $ref: inputs.hosts }, concurrency: 16 }
    with: { host: { $ref: item }, commands: { $ref: inputs.commands } }

outputs:
  hosts: { $ref: steps.survey.output }
