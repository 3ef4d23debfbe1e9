name: lakekey
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build
  - gxx=14
  - cmake>=3.29
  - ninja
  - ccache
  - mold
  - pkg-config
  - patchelf
  - wheel
  # Libraries
  - libarrow=25
  - libarrow-compute=25
  - libparquet=25
  - libduckdb=1.5
  - croaring>=4
  - xxhash>=0.8
  - libhwy
  - simdjson
  - nlohmann_json
  - yaml-cpp-static # So that it adds nothing to the start-up time
  - zlib
  - libdeflate
  - zstd
  - rocksdb=11
  - librdkafka>=2.4
  - libpq>=14
  - aws-sdk-cpp
  - azure-identity-cpp
  - azure-storage-blobs-cpp
  - libcurl
  - cpp-httplib=0.43 # Only a header
  - openssl
  - cli11
  - libboost-headers>=1.84 # For PFR
  - fmt
  - libstdcxx>=16.2 # Its time zones are tested against PostgreSQL's
  - tzdata
  # Tests and linters; their Python packages are in requirements-dev.txt
  - gtest
  - clang-tools=22
  - clang-22 # The built-in headers that clang-tidy needs
  - shellcheck
  - zsh # These two complete commands in a test
  - fish
  - postgresql=18 # serve is compared with this version
  - openjdk=21
  - maven
  - minio-server>=2025
  - nodejs>=22 # For Azurite
  - python=3.12
  - pip
