uint64 timestamp
float32 z
bool xy_global
bool z_global
float64 ref_lat
float64 ref_lon
float32 ref_alt
