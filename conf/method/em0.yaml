# Hd-Deep-EM0: em1 on the PMUs' current frame alone.
# scripts/tune.py chose these values.
_target_: hdem_cli.recovery.deep.method.OneFrameEm
net: plain               # plain is the paper's network; centred is ours
components: 12           # principal components kept of each PMU frame
whitening: 0.25          # 0 leaves their variances, 1 makes them equal
hidden: [64]             # widths of the ReLU layers
penalty: 0.0004          # on the squared weights
first_steps: 160         # of iteration 0, on the scans alone
iterations: 8            # after iteration 0
steps: 30                # in each of them
batch: 64                # scans a step, and as many predictions
learning_rate: 0.009     # Adam's
prediction_weight: 1.1   # of the predictions against the scans; 0 is no EM
noise_components: 0      # in the noise model; 0 is none, 1 is the paper's Gaussian
centred_penalty: 0.085   # net=centred: in place of `penalty`
centred_whitening: 0.5   # net=centred: in place of `whitening`
centred_components: 32   # net=centred: in place of `components`
balance: 0.4             # net=centred: how far large scans are weighted down; 0 is not at all
path_penalty: 0.0085     # net=centred: on the linear path
seed: 0                  # of the initial weights and the batches
device: auto             # auto, cpu or cuda
