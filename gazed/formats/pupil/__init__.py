"""The files of Pupil Capture and Pupil Player."""
