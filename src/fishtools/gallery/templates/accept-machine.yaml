schemaVersion: 1
id: accept-machine
title: Accept or reject a new machine
description: >-
  Checks memory, disk, tools and the health of the GPUs or NPUs against what was ordered, and writes a
  checklist to sign off or to send to the supplier.
tags: [machine acceptance, hardware, requirements, gpu, delivery, vendor]

inputs:
  type: object
  properties:
    memory_mb: { type: integer, minimum: 0, default: 1024, description: The least total memory. }
    disk_mb: { type: integer, minimum: 0, default: 1024, description: The least free space in disk_path. }
    disk_path: { type: string, format: path, default: ., description: Where the work will be stored. }
    commands: { type: array, items: { type: string }, default: [tar], description: Programs that must be on PATH. }
    chips: { type: integer, minimum: 0, default: 0, description: How many healthy GPUs or NPUs it must have. }
    checklist: { type: string, format: path, default: acceptance.csv, description: The checklist to write. }

steps:
  - id: accelerators
    when: { left: { $ref: inputs.chips }, op: gt, right: 0 }
    action: std:set
    with:
      # Add the model, driver or toolkit that was ordered: { model: H100, driver: ">=550" }
      value: { min_chips: { $ref: inputs.chips }, healthy: true }

  - id: survey
    action: environment:report
    with:
      system:
        min_memory_mb: { $ref: inputs.memory_mb }
        min_free_disk_mb: { $ref: inputs.disk_mb }
        disk_path: { $ref: inputs.disk_path }
      commands: { $ref: inputs.commands }
      npu: { $ref: steps.accelerators.output.value, default: null }

  - id: checklist
    action: std:write_csv
    with:
      path: { $ref: inputs.checklist }
      rows: { $ref: steps.survey.output.findings }
      columns: { subject: Item, requirement: Required, observed: Found, passed: Passed, fix: Remedy }

  - id: reject
    when: { left: { $ref: steps.survey.output.ok }, op: eq, right: false }
    action: std:fail
    with:
      message: { $format: "The machine is rejected. {steps.checklist.output.path} says why." }

outputs:
  checklist: { $ref: steps.checklist.output.path }
  report: { $ref: steps.survey.output.report_path }
