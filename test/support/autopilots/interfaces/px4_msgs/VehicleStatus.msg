# Only the fields that tell who is flying. The version puts a suffix on the topic's name.
uint32 MESSAGE_VERSION = 1

uint8 ARMING_STATE_DISARMED = 1
uint8 ARMING_STATE_ARMED = 2
uint8 NAVIGATION_STATE_POSCTL = 2
uint8 NAVIGATION_STATE_OFFBOARD = 14

uint64 timestamp
uint8 arming_state
uint8 nav_state_user_intention
uint8 nav_state
uint8 system_id
