"""The columns of the trial and fixation tables. A trial's variables stand beside them."""

TRIAL = ("participant", "trial")
"""Both tables begin with these, and the variables follow."""
PER_AREA = (
    *("area", "dwell_s", "entries", "first_entry_s", "fixations", "fixation_s", "first_fixation_s"),
    *("first_fixation_duration_s", "t", "duration_s", "data_loss", "doubtful", "bound_deg", "cut"),
)
PER_FIXATION = (
    *("t", "trial_time_s", "duration_s", "x", "y", "x_px", "y_px", "x_deg", "y_deg", "area"),
    *("doubtful", "bound_deg", "cut", "saccade_t", "saccade_duration_s"),
    *("saccade_start_x", "saccade_start_y", "saccade_end_x", "saccade_end_y"),
    *("saccade_amplitude_deg", "saccade_peak_velocity_deg_s"),
)
RESERVED = frozenset((*TRIAL, *PER_AREA, *PER_FIXATION))
