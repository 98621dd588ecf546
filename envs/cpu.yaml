# conda env create --file envs/cpu.yaml. It runs the whole workflow, on CPUs.
name: ostrich
channels: [conda-forge]
dependencies:
  - python=3.14
  - openjpeg
  - pip
  - pip:
      - --constraint requirements.txt
      - --editable ..
