demo_rooms:
  _target_: dss_core.stages.demo_rooms.DemoRooms
