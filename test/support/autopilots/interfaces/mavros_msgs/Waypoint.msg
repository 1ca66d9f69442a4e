uint16 command
float32 param1
float64 x_lat
float64 y_long
