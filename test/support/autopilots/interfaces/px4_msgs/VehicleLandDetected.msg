uint64 timestamp
bool landed
