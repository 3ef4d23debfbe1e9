# MySQL has an environment of its own, since it needs an older Protobuf than Arrow does.
name: lakekey-mysql
channels:
  - conda-forge
  - nodefaults
dependencies:
  - mysql-server>=8.4
