title: Write the report of an inventory

inputs:
  folder: string
  files: integer
  bytes: integer
  types: { type: array, items: object }

steps:
  - id: summary
    std:table:
      rows:
        - Folder: ${{ inputs.folder }}
          Files: ${{ inputs.files }}
          Bytes: ${{ inputs.bytes }}

  - id: types
    std:table:
      rows: ${{ inputs.types }}
      columns: { type: Type, files: Files, bytes: Bytes }

  - id: save
    std:write_file:
      path: ${{ run.dir }}/inventory.md
      text: |
        # Inventory

        ${{ steps.summary.output.text }}
        ## Largest file types

        ${{ steps.types.output.text }}

outputs:
  path: ${{ steps.save.output.path }}
