"""Building and running TensorRT engines, and the CUDA and torch2trt around them."""
