# Double Hd-Deep-EM, the paper's Algorithm 2: em1, with the estimated noise taken off the scans.
# scripts/tune.py chose these values.
_target_: hdem_cli.recovery.deep.method.DeepEm
window: 20               # PMU frames in the input, centred on the frame predicted
net: plain               # plain is the paper's network; centred is ours
components: 18           # principal components kept of each PMU frame
whitening: 0.5           # 0 leaves their variances, 1 makes them equal
hidden: [48]             # widths of the ReLU layers
penalty: 0.0079          # on the squared weights
focus: 7.8               # how fast the gain of each frame in the window is learnt; 0 keeps them equal
first_steps: 160         # of iteration 0, on the scans alone
iterations: 8            # after iteration 0
steps: 30                # in each of them
batch: 64                # scans a step, and as many predictions
learning_rate: 0.021     # Adam's
prediction_weight: 0.68  # of the predictions against the scans; 0 is no EM
noise_components: 1      # in the noise model; 0 is none, 1 is the paper's Gaussian
off_centre: 0.18         # net=centred: the gain of the other frames
centred_penalty: 0.085   # net=centred: in place of `penalty`
centred_whitening: 0.5   # net=centred: in place of `whitening`
centred_components: 32   # net=centred: in place of `components`
balance: 0.4             # net=centred: how far large scans are weighted down; 0 is not at all
path_penalty: 0.0085     # net=centred: on the linear path
seed: 0                  # of the initial weights and the batches
device: auto             # auto, cpu or cuda
