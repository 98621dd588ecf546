# conda env create --file envs/cuda.yaml. On Linux, the pinned torch brings CUDA 13 with it.
name: ostrich
channels: [conda-forge]
dependencies:
  - python=3.14
  - openjpeg
  - pip
  - pip:
      - --constraint requirements.txt
      - --editable ..[gpu]
