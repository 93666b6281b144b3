"""What is learnt after a calibration: anchors, inferred anchors, hindsight and the bound."""
