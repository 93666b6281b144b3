% Calibrate from Psychtoolbox through LSL, then draw a dot at gaze until a key is pressed.
% NOT RUN by gazed's tests, which have no MATLAB.
%
% Needs liblsl-Matlab on the path, and markers = "stimulus" and outlets = true in [lsl].

lib = lsl_loadlib();
markers = lsl_outlet(lsl_streaminfo(lib, 'stimulus', 'Markers', 1, 0, 'cf_string', 'example'));
send = @(varargin) markers.push_sample({jsonencode(struct('cmd', varargin{:}))});
found = lsl_resolve_byprop(lib, 'name', 'gazed.smooth', 1, 10);
assert(~isempty(found), 'There is no stream gazed.smooth.');
% Any reader ends this wait, so start LabRecorder afterwards.
% liblsl-Matlab's own wait_for_consumers always fails: its MEX file miscounts its arguments.
started = tic;
while ~markers.have_consumers()
    assert(toc(started) < 10, 'gazed is not taking markers.');
    pause(0.05);
end

[window, rect] = Screen('OpenWindow', max(Screen('Screens')), 128);
size_px = rect(3:4);

send('calibrate');
for y = [0.1 0.5 0.9]
    for x = [0.1 0.5 0.9]
        Screen('DrawDots', window, ([x y] .* size_px)', 16, 255, [], 1);
        Screen('Flip', window);
        send('target', 'x', x, 'y', y);
        WaitSecs(2);
    end
end
send('finish');

gaze = lsl_inlet(found{1});
position = [NaN; NaN];
last_seen = -Inf;
while ~KbCheck
    chunk = gaze.pull_chunk();
    if ~isempty(chunk)
        position = chunk(1:2, end);  % NaN in a blink, and until the calibration is accepted
        last_seen = GetSecs;
    end
    if ~any(isnan(position)) && GetSecs - last_seen < 0.25
        Screen('DrawDots', window, position .* size_px', 16, 255, [], 1);
    end
    Screen('Flip', window);
end
sca;
