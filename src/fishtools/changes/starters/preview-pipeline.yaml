schemaVersion: 1
id: preview-pipeline
title: Prepare a text, upper-case it and save it
description: Three plugins in a row. Two of them are the small files in plugins/.

inputs:
  type: object
  properties:
    text:
      type: string
      description: The text to put in the report.
      default: Hello from Fishtools

steps:
  - id: prepare
    action: prepare:text
    with:
      body: { $ref: inputs.text }

  - id: shout
    action: uppercase:convert
    with:
      text: { $ref: steps.prepare.output.text }

  - id: save
    action: std:write_file
    with:
      path: { $format: "{run.dir}/report.txt" }
      text: { $ref: steps.shout.output.text }

  - id: tell
    action: std:print
    with:
      message: { $format: "Saved {steps.save.output.path}" }

outputs:
  report: { $ref: steps.save.output.path }
