// Questions about what has happened in this person's session.

/** The newest entry of any of these topics. */
export const latest = ({ entries }, ...topics) =>
  entries.findLast(({ topic }) => topics.includes(topic));

/** The same, but for the anchors that gazed itself makes from a check or a validation. */
export const latestAsked = ({ entries }, ...topics) =>
  entries.findLast(({ topic, unasked }) => topics.includes(topic) && !unasked);

/** The entries after the newest of these topics, or all if there is none. */
export function since(activity, ...topics) {
  const after = latest(activity, ...topics)?.n ?? 0;
  return activity.entries.filter(({ n }) => n > after);
}
