schemaVersion: 1
id: sweep
title: Sweep a grid of hyperparameters and rank the results
description: >-
  Runs your training script once for each combination, two at a time, and goes on past trials that crash.
  The script is given `--NAME VALUE` for each parameter and `--out FOLDER`, and saves a metrics.json there
  that has a number called `score`.
tags: [ML jobs, training, experiments, grid search, learning rate]

inputs:
  type: object
  required: [script, grid]
  properties:
    script: { type: string, format: path, description: Your training script. }
    grid:
      type: object
      minProperties: 1
      additionalProperties:
        type: array
        minItems: 1
        # Each value becomes an argument, so 3.10 and 1e-3 keep their spelling.
        items: { type: [string, number, boolean, "null", array, object], x-asText: true }
      description: 'The values to try, such as {lr: [0.1, 0.01], batch: [32, 64]}.'
    best: { enum: [highest, lowest], default: highest, description: Which score wins. }
    python: { type: string, default: python3, description: The Python to train with. }

steps:
  - id: plan
    action: std:python
    with:
      interpreter: { $ref: inputs.python }
      script: { $file: ./sweep/expand.py }
      input: { grid: { $ref: inputs.grid }, folder: { $ref: run.dir } }

  - id: trials
    workflow: ./sweep/trial.yaml
    foreach: { items: { $ref: steps.plan.output.result }, concurrency: 2 }
    with:
      python: { $ref: inputs.python }
      script: { $ref: inputs.script }
      trial: { $ref: item }

  - id: ranking
    action: sql:query
    with:
      connection: memory
      sql: |
        SELECT json_extract(value, '$.parameters') AS parameters,
               CASE WHEN json_type(value, '$.score') IN ('integer', 'real')
                    THEN json_extract(value, '$.score') END AS score,
               json_extract(value, '$.folder') AS folder
        FROM json_each(:trials)
        ORDER BY score IS NULL, CASE :best WHEN 'highest' THEN -score ELSE score END, key
      params: { trials: { $ref: steps.trials.output }, best: { $ref: inputs.best } }

  - id: nothing-scored
    when: { left: { $ref: steps.ranking.output.rows.0.score }, op: eq, right: null }
    action: std:fail
    with: { message: No trial gave a score. The run's record has their errors. }

  - id: save
    action: std:write_csv
    with: { path: { $format: "{run.dir}/ranking.csv" }, rows: { $ref: steps.ranking.output.rows } }

outputs:
  best: { $ref: steps.ranking.output.rows.0 }
  ranking: { $ref: steps.ranking.output.rows }
  csv: { $ref: steps.save.output.path }
