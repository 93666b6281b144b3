"""What is learnt after a calibration, and how far off gaze may still be.

`anchoring`, `judging`, `anchors` and `memory` learn from known fixations, `inferred` and
`attribution` from anchor areas, and `hindsight` from both sides of each sample. `bound` is the one
account of the error: the model's `forecast`, the `evidence` of known fixations, and any `hazards`.
"""
