# Superset needs an older Python, SQLAlchemy and pandas than the other tests do.
name: lakekey-superset
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - uv # micromamba installs the packages below with it
  - pip:
      - apache-superset~=6.1.0
      - psycopg2-binary
      # Superset does not start with a later Flask-Caching, and forgets to ask for cachetools.
      - flask-caching==2.3.1
      - cachetools
