# The paper's studies. A run is its baseline network with the settings under `network`, unless it
# names a preset. `paper` has the published figures, from the tables of the supplement: on the
# authors' split, after 200 epochs. Those ending in _t are with stochastic passes.
runs:
  baseline:
    network: {dropout: 0.1}
    paper: {parameters: 3.67, gflops: 2.24, miou: 66.61, ece: 2.46, miou_t: 66.59, ece_t: 1.60, weighted_mce_t: 0.84, pavpu_t: 90.14}

  regular-decoder:
    network: {dropout: 0.1, decoder: regular}
    paper: {parameters: 3.34, gflops: 2.26, miou: 63.91}
  depthwise-decoder:
    network: {dropout: 0.1, decoder: depthwise}
    paper: {parameters: 2.00, gflops: 1.38, miou: 64.60}
  width-0.75-depth-0.75:
    network: {dropout: 0.1, width: 0.75, depth: 0.75}
    paper: {parameters: 2.06, gflops: 1.56, miou: 65.69}

  shallow-decoder:
    network: {dropout: 0.1, shallow_decoder: true}
    paper: {parameters: 2.59, gflops: 1.68, miou: 66.47}
  no-skips:
    network: {dropout: 0.1, skips: none}
    paper: {parameters: 3.63, gflops: 2.21, miou: 58.51}
  added-skips:
    network: {dropout: 0.1, skips: added}
    paper: {parameters: 3.63, gflops: 2.21, miou: 65.95}
  dense-skips:
    network: {dropout: 0.1, skips: dense}
    paper: {parameters: 3.77, gflops: 2.27, miou: 67.17}
  squeeze-excitation:
    network: {dropout: 0.1, squeeze_excitation: true}
    paper: {parameters: 4.56, gflops: 2.27, miou: 67.70}

  width-0.5-depth-0.5:
    network: {dropout: 0.1, width: 0.5, depth: 0.5}
    paper: {parameters: 0.67, gflops: 0.49, miou: 59.14}
  width-0.5:
    network: {dropout: 0.1, width: 0.5}
    paper: {parameters: 0.97, gflops: 0.73, miou: 60.89}
  depth-0.5:
    network: {dropout: 0.1, depth: 0.5}
    paper: {parameters: 2.53, gflops: 1.54, miou: 65.58}
  depth-1.5:
    network: {dropout: 0.1, depth: 1.5}
    paper: {parameters: 6.98, gflops: 3.74, miou: 67.14}
  width-1.5:
    network: {dropout: 0.1, width: 1.5}
    paper: {parameters: 8.13, gflops: 4.90, miou: 69.59}

  lite:
    preset: lite
    network: {dropout: 0.1}
    paper: {parameters: 0.56, gflops: 0.44, miou: 61.13}
  medium:
    preset: medium
    network: {dropout: 0.1}
    paper: {parameters: 2.70, gflops: 1.70, miou: 66.66}
  large:
    preset: large
    network: {dropout: 0.1}
    paper: {parameters: 10.52, gflops: 6.11, miou: 70.84}
  lite-long:
    preset: lite
    recipe: paper-long
    network: {dropout: 0.1}
    paper: {parameters: 0.56, gflops: 0.44, miou: 66.40}
  medium-long:
    preset: medium
    recipe: paper-long
    network: {dropout: 0.1}
    paper: {parameters: 2.70, gflops: 1.70, miou: 71.63}
  large-long:
    preset: large
    recipe: paper-long
    network: {dropout: 0.1}
    paper: {parameters: 10.52, gflops: 6.11, miou: 73.61}

  deterministic:
    network: {}
    paper: {miou: 66.90, ece: 2.71}
  dropout-0.3:
    network: {dropout: 0.3}
    paper: {miou: 65.21, ece: 2.19, miou_t: 64.34, ece_t: 0.70, weighted_mce_t: 0.16, pavpu_t: 88.35}
  dropout-0.5:
    network: {dropout: 0.5}
    paper: {miou: 62.31, ece: 2.20, miou_t: 62.07, ece_t: 0.17, weighted_mce_t: 0.05, pavpu_t: 88.63}
  sd-0.1:
    network: {stochastic_depth: 0.1}
    paper: {miou: 67.01, ece: 2.36, miou_t: 66.97, ece_t: 1.87, weighted_mce_t: 0.92, pavpu_t: 90.33}
  sd-0.3:
    network: {stochastic_depth: 0.3}
    paper: {miou: 67.06, ece: 2.14, miou_t: 66.97, ece_t: 1.23, weighted_mce_t: 0.58, pavpu_t: 89.79}
  sd-0.5:
    network: {stochastic_depth: 0.5}
    paper: {miou: 66.09, ece: 2.20, miou_t: 66.00, ece_t: 1.17, weighted_mce_t: 0.55, pavpu_t: 89.61}
  both-0.1:
    network: {dropout: 0.1, stochastic_depth: 0.1}
    paper: {miou: 66.70, ece: 2.30, miou_t: 66.50, ece_t: 1.07, weighted_mce_t: 0.48, pavpu_t: 89.83}
  both-0.3:
    network: {dropout: 0.3, stochastic_depth: 0.3}
    paper: {miou: 63.92, ece: 1.92, miou_t: 63.30, ece_t: 0.27, weighted_mce_t: 0.12, pavpu_t: 88.53}
  both-0.5:
    network: {dropout: 0.5, stochastic_depth: 0.5}
    paper: {miou: 60.62, ece: 1.72, miou_t: 60.14, ece_t: 1.10, weighted_mce_t: 0.41, pavpu_t: 87.66}

studies:
  decoders:
    runs: [regular-decoder, depthwise-decoder, width-0.75-depth-0.75, baseline]
  modifications:
    runs: [baseline, shallow-decoder, no-skips, added-skips, dense-skips, squeeze-excitation]
  scaling:
    runs: [width-0.5-depth-0.5, width-0.5, depth-0.5, baseline, depth-1.5, width-1.5]
  sizes:
    runs: [lite, medium, large, lite-long, medium-long, large-long]
  bayesian:
    stochastic: true
    runs: [deterministic, baseline, dropout-0.3, dropout-0.5, sd-0.1, sd-0.3, sd-0.5, both-0.1, both-0.3, both-0.5]
