# The ODBC driver needs an older libpq than the server's, and dbt an older Protobuf than Spark's.
name: lakekey-clients
channels:
  - conda-forge
  - nodefaults
dependencies:
  - psqlodbc>=17
  - pyodbc>=5
  - python=3.12
  - pip
  - uv # micromamba installs the packages below with it
  - pip:
      # From 1.12 on, dbt needs a parser that is downloaded from outside the package index.
      - dbt-core>=1.10,<1.12
      - dbt-postgres>=1.9
