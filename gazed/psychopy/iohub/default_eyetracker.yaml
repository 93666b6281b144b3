eyetracker.gazed.EyeTracker:
  enable: true
  name: tracker
  save_events: true
  stream_events: true
  auto_report_events: false
  event_buffer_length: 16384
  monitor_event_types: [MonocularEyeSampleEvent, FixationStartEvent, FixationEndEvent,
                        SaccadeStartEvent, SaccadeEndEvent, BlinkStartEvent, BlinkEndEvent]
  device_timer:
    interval: 0.002
  device_number: 0
  manufacturer_name: gazed
  model_name: gazed
  runtime_settings:
    address: tcp://127.0.0.1:5570
    topic: gaze.fast
    keys:
  calibration:
    type: NINE_POINTS
    target_duration: 1.8
    target_delay: 0.25
    auto_pace: true
    randomize: true
    unit_type:
    color_type: rgb
    screen_background_color: [0, 0, 0]
    text_color: [1, 1, 1]
