<?xml version="1.0" encoding="UTF-8"?>
<!-- The supervisor's profile. It has no shared memory, since a subscriber that freezes while it
     holds that transport's lock blocks whoever publishes to it. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>flags</transport_id>
      <type>UDPv4</type>
      <non_blocking_send>true</non_blocking_send>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="flags" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>flags</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
