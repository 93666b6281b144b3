// Moves a UI element to where the participant looks, in Unity, through LSL.
// NOT RUN by gazed's tests, which have no Unity.
//
// Needs the LSL4Unity package, a full-screen "Screen Space - Overlay" canvas, and a calibrated
// daemon with outlets = true in [lsl].

using LSL;
using UnityEngine;

public class GazeCursor : MonoBehaviour
{
    public RectTransform cursor;

    const float MaxAgeSeconds = 0.25f;
    ContinuousResolver resolver;
    StreamInlet inlet;
    double[] sample;
    float lastSeen = float.NegativeInfinity;

    void Start() => resolver = new ContinuousResolver("name", "gazed.smooth");

    void Update()
    {
        if (inlet == null)
        {
            var found = resolver.results();
            if (found.Length == 0) return;
            inlet = new StreamInlet(found[0]);
            sample = new double[found[0].channel_count()];
        }
        while (inlet.pull_sample(sample, 0.0) != 0.0) lastSeen = Time.unscaledTime;

        bool seen = Time.unscaledTime - lastSeen < MaxAgeSeconds && !double.IsNaN(sample[0]);
        cursor.gameObject.SetActive(seen);
        // gazed counts y from the top, and Unity from the bottom.
        if (seen)
            cursor.position = new Vector2(
                (float)sample[0] * Screen.width, (1 - (float)sample[1]) * Screen.height);
    }

    void OnDestroy() => inlet?.close_stream();
}
