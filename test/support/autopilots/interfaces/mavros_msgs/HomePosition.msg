std_msgs/Header header
geographic_msgs/GeoPoint geo
geometry_msgs/Point position
