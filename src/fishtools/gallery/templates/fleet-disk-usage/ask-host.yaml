schemaVersion: 1
id: fleet-disk-usage.ask-host
title: Ask one host for its disk usage

inputs:
  type: object
  required: [host, paths]
  properties:
    host: { type: string }
    paths: { type: array, items: { type: string } }

steps:
  - id: df
    action: ssh:shell
    allowFailure: true
    timeout: 1m
    with:
      connection: { $ref: inputs.host }
      args: { $ref: inputs.paths }
      # Prints [[free KiB, percent used], ...], with null for a path that df cannot measure.
      script: |
        separator='['
        for path in "$@"; do
          printf '%s' "$separator"
          LC_ALL=C df -Pk -- "$path" | awk '
            NR == 2 { for (i = 2; i <= NF && !usage; i++) if ($i ~ /^[0-9]+%$/) usage = "[" $(i - 1) "," $i + 0 "]" }
            END { printf "%s", usage ? usage : "null" }'
          separator=,
        done
        echo ']'

outputs:
  host: { $ref: inputs.host }
  usage: { $ref: steps.df.output.stdout, default: "[]" }
