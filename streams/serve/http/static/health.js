// How far the figures on screen can be trusted.

const STALE_WORDS = { kafka: "Kafka is away", lag: "Behind", loading: "Loading", obstacle: "Stopped" };

/** `last` is the last answer, and `failure` is what has gone wrong with asking since. */
function healthOf(last, failure) {
  if (failure) {
    const age = last && [" What you see is from ", clock(last.at), ", ", ago(last.at), "."];
    return { word: "Not live", tone: "bad", notice: [failure.message, age, " Trying again."] };
  }
  if (!last) return {};
  const { stale, partial_reason } = last;
  const part = partial_reason && `This is only part of the fleet. ${partial_reason}`;
  if (stale) {
    const age = stale.age_seconds != null && [
      ` These figures are ${duration(stale.age_seconds)} old: nothing since `,
      clock(new Date(last.now) - stale.age_seconds * 1000),
      " has been judged.",
    ];
    return { word: STALE_WORDS[stale.cause] ?? "Not live", tone: "bad", notice: [stale.reason, age, part && ` ${part}`] };
  }
  return part ? { word: "Partial", tone: "warn", notice: part } : { word: "Live", tone: "good" };
}

/** `complaint` is about the reader's own request, and says nothing of the figures. */
function showHealth({ word, tone, notice }, complaint) {
  live = tone !== "bad";
  document.body.classList.toggle("stale", !live);
  show(byId("pulse"), word && badge(word, tone));
  const line = (text, kind) => text && html("p", { class: `notice ${kind}` }, text);
  show(byId("notice"), line(notice, tone), line(complaint, "warn"));
}
