schemaVersion: 1
id: load-csv
title: Load a CSV file into a PostgreSQL table
description: >-
  Matches the file's headings to the table's columns, reads numbers and dates as the spreadsheet wrote them,
  and inserts every row or none. An empty cell is NULL.
tags: [databases, import, etl]

inputs:
  type: object
  required: [file, table]
  properties:
    file: { type: string, format: path }
    table: { type: string, description: A table that exists. }
    replace: { type: boolean, default: false, description: Whether to delete the table's rows first. }
    connection: { type: string, default: default }
    encoding: { type: string, description: "Such as gbk, if it is not UTF-8." }
    decimal: { enum: [".", ","], description: For numbers that could be read two ways. }
    date_order: { enum: [dmy, mdy], description: For dates that could be read two ways. }

steps:
  - id: peek
    action: std:read_csv
    with: { path: { $ref: inputs.file }, encoding: { $ref: inputs.encoding, default: null } }

  # An export that failed must not empty the table.
  - id: empty
    when: { left: { $ref: steps.peek.output.count }, op: eq, right: 0 }
    action: std:fail
    with: { message: { $format: "{inputs.file} has no rows" } }

  - id: columns
    action: postgres:query
    with:
      connection: { $ref: inputs.connection }
      sql: |
        SELECT coalesce(jsonb_object_agg(attname, CASE
                 WHEN atttypid = 'date'::regtype THEN 'date'
                 WHEN typcategory = 'N' THEN 'number' ELSE 'text' END), '{}') AS types
        FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
        WHERE attrelid = (:table)::text::regclass AND attnum > 0
          AND replace(lower(attname), ' ', '_') IN (
            SELECT replace(lower(value), ' ', '_') FROM jsonb_array_elements_text((:headings)::jsonb))
      params: { table: { $ref: inputs.table }, headings: { $ref: steps.peek.output.columns } }

  - id: read
    action: std:read_csv
    with:
      path: { $ref: inputs.file }
      types: { $ref: steps.columns.output.rows.0.types }
      encoding: { $ref: inputs.encoding, default: null }
      decimal: { $ref: inputs.decimal, default: null }
      date_order: { $ref: inputs.date_order, default: null }

  - id: stage
    action: postgres:execute
    with:
      connection: { $ref: inputs.connection }
      transaction: true
      sql: |
        CREATE TEMP TABLE csv_load (target regclass, headings jsonb, records jsonb, wipe boolean, date_order text)
          ON COMMIT DROP;
        INSERT INTO csv_load VALUES ((:table)::text::regclass, (:headings)::jsonb, (:records)::jsonb, :wipe, :order);
      params:
        table: { $ref: inputs.table }
        headings: { $ref: steps.read.output.columns }
        records: { $ref: steps.read.output.rows }
        wipe: { $ref: inputs.replace }
        order: { $ref: inputs.date_order, default: null }

  # A name cannot be a parameter, so the server quotes the names and builds the statement.
  - id: insert
    action: postgres:execute
    with:
      connection: { $ref: inputs.connection }
      transaction: true
      sql: |
        DO $$
        DECLARE
          job csv_load := (SELECT csv_load FROM csv_load);
          names text := (SELECT string_agg(quote_ident(value), ', ') FROM jsonb_array_elements_text(job.headings));
          documents text[] := ARRAY(SELECT attname FROM pg_attribute
                                    WHERE attrelid = job.target AND atttypid IN ('json'::regtype, 'jsonb'::regtype));
          moments text[] := ARRAY(SELECT attname FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
                                  WHERE attrelid = job.target AND typcategory = 'D');
          unclear text := (SELECT format('"%s" in the column "%s"', cells ->> heading, heading)
                           FROM jsonb_array_elements(job.records) AS cells, unnest(moments) AS heading
                           WHERE cells ->> heading ~ '^\d\d?[-/.]\d\d?[-/.]\d' LIMIT 1);
        BEGIN
          -- The server reads timestamps itself, and would take 01/02/2024 for January without a word.
          IF job.date_order IS NOT NULL THEN
            PERFORM set_config('DateStyle', job.date_order, true);
          ELSIF unclear IS NOT NULL THEN
            RAISE '% does not start with its year; set "date_order" to "dmy" or "mdy"', unclear;
          END IF;
          IF job.wipe THEN EXECUTE format('DELETE FROM %s', job.target); END IF;
          EXECUTE format('INSERT INTO %s (%s) SELECT %2$s FROM jsonb_populate_recordset(NULL::%1$s, $1)', job.target, names)
          USING (SELECT jsonb_agg((
                   SELECT jsonb_object_agg(key, CASE WHEN key = ANY (documents) THEN nullif(value, '')::jsonb
                                                     ELSE to_jsonb(nullif(value, '')) END)
                   FROM jsonb_each_text(cells)))
                 FROM jsonb_array_elements(job.records) AS cells);
          DROP TABLE csv_load;
        END $$

outputs:
  rows: { $ref: steps.read.output.count }
  columns: { $ref: steps.columns.output.rows.0.types }
