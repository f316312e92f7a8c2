schemaVersion: 1
id: everything
title: Every key
description: Uses each key that a workflow can have.
tags: [stored]
inputs:
  type: object
  required: [pin]
  properties:
    pin: { type: string, writeOnly: true }
    release: { type: string, default: 3.10 }
    names: { type: array, items: { type: string }, default: [cod, 鲤鱼] }
    folder: { type: string, format: path, default: . }
    halt: { type: boolean, default: no }
steps:
  - id: halt
    when: { left: { $ref: inputs.halt }, op: eq, right: true }
    stop: { reason: { $format: "Halted {inputs.release}" } }
  - id: open
    title: Open the vault
    action: vault:open
    with: { pin: { $ref: inputs.pin } }
    retry: { attempts: 2, delay: 10ms, backoff: 2 }
    timeout: 5m
  - id: note
    action: std:read_file
    with: { path: { $file: ./note.txt } }
  - id: excused
    action: std:fail
    with: { message: This may fail }
    allowFailure: true
  - id: choose
    branch:
      condition:
        all:
          - { left: { $ref: steps.excused.status }, op: ne, right: succeeded }
          - { left: { $ref: inputs.names }, op: contains, right: cod }
          - { left: { $ref: steps.open.output.letters }, op: gt, right: 1 }
          - { left: 2, op: gte, right: 2 }
          - any: [{ left: 2, op: lt, right: 1 }, { left: 1, op: lte, right: 1 }]
          - not: { left: { $ref: steps.excused.output }, op: exists }
      then:
        - { id: taken, action: std:set, with: { value: then } }
      else:
        - { id: other, action: std:set, with: { value: else } }
  - id: both
    parallel:
      concurrency: 2
      steps:
        - { id: first, action: std:set, with: { value: { $ref: run.id } } }
        - id: second
          dependsOn: [first]
          action: std:write_file
          with: { path: { $format: "{run.dir}/id.txt" }, text: { $ref: steps.first.output.value } }
  - id: away
    action: std:set
    runOn: { service: vault.child, with: { name: child } }
    with: { value: far }
  - id: each
    foreach: { items: { $ref: inputs.names }, concurrency: 1 }
    workflow: ./visit.json
    with: { name: { $ref: item }, place: { $ref: index } }
finally:
  - id: tell
    action: std:print
    with: { message: { $format: "The run {run.status}" } }
outputs:
  vault: { $ref: steps.open.output.region }
  owner: { $ref: steps.open.output.owner }
  letters: { $ref: steps.open.output.letters }
  python: { $ref: steps.open.output.python }
  note: { $ref: steps.note.output.text }
  side: { $ref: steps.choose.output.taken.value }
  other: { $ref: steps.choose.output.other.value, default: none }
  away: { $ref: steps.away.output.value }
  visits: { $ref: steps.each.output }
  release: { $ref: inputs.release }
