# ioHub checks only the top level. The client checks `runtime_settings`.
eyetracker.gazed.EyeTracker:
  enable: IOHUB_BOOL
  name:
    IOHUB_STRING: {min_length: 1, max_length: 24, first_char_alpha: true}
  save_events: IOHUB_BOOL
  stream_events: IOHUB_BOOL
  auto_report_events: IOHUB_BOOL
  event_buffer_length:
    IOHUB_INT: {min: 1, max: 65535}
  monitor_event_types:
    IOHUB_LIST:
      valid_values: [MonocularEyeSampleEvent, FixationStartEvent, FixationEndEvent,
                     SaccadeStartEvent, SaccadeEndEvent, BlinkStartEvent, BlinkEndEvent]
      min_length: 0
      max_length: 7
  device_number:
    IOHUB_INT: {min: 0, max: 255}
  manufacturer_name: gazed
  model_name: gazed
