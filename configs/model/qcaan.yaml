# @package _global_
# A GAN for pictures whose prior is a quantum Born machine (QC-AAN)
defaults:
  - /data: mnist
  - /prior: trained
  - _self_

model:
  n_qubits: 8 # a code has twice as many bits, whatever the prior
  circuit: null # the Born machine's, as an OpenQASM 3 file whose inputs become its weights
  width: 32 # channels next to the picture, in both networks
  hidden: [256, 256, 256, 96] # the generator's dense layers; depth keeps the digits apart
  lr_dense: 0.0002 # of those layers; at the others' rate, the samples repeat
  lr_generator: 0.0005
  lr_discriminator: 0.001
  code_loss: 0.05 # how much the latent layer is taught to read a fake's code
  code_pull: 0.2 # how much the generator is taught to make that code readable
  slope_penalty: 1.0 # on the discriminator's gradient at real pictures (R1); less may collapse
  batch_statistics: norm # in the discriminator; spread gives more varied, less clear pictures
  picture_noise: 0.25 # added to what the discriminator sees; falls with the rates
  anneal_epochs: ${trainer.max_epochs} # rates fall to 5% over the second half; null: never
  average_steps: 700 # memory of the generator's moving average, which makes the samples
  refit_every: 200 # steps between refits of the prior
  uniform_share: 0.2 # of the codes in a refit, replaced by coin flips
  score_samples: 10000
  bfloat16: true # trains the networks so on CPUs that have AVX-512 BF16

trainer:
  max_epochs: 30
