"""Neural networks apart from any learner: ONNX files, and the device to train on."""
