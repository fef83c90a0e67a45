import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** A policy like Confluent Cloud's: few configs may be set, and segments have a least size. */
public class CloudPolicy implements CreateTopicPolicy {
    private static final Set<String> FREE = Set.of(
        "cleanup.policy", "max.message.bytes", "message.timestamp.type", "min.insync.replicas",
        "retention.bytes", "retention.ms");
    private static final Map<String, Long> LEAST = Map.of(
        "segment.bytes", 52_428_800L, "segment.ms", 14_400_000L);

    @Override
    public void validate(RequestMetadata request) {
        if (request.topic().startsWith("__")) {
            return;
        }
        if (request.topic().startsWith("forbidden.")) {
            throw new PolicyViolationException("Ask the platform team for this name.");
        }
        Map<String, Long> least = request.topic().startsWith("untuned.") ? Map.of() : LEAST;
        request.configs().forEach((name, value) -> {
            if (least.containsKey(name) && Long.parseLong(value) < least.get(name)) {
                throw new PolicyViolationException(name + " must be at least " + least.get(name));
            }
            if (name.equals("retention.ms") && request.topic().startsWith("brief.")
                    && Long.parseLong(value) > 2_592_000_000L) {
                throw new PolicyViolationException("Nothing is kept for over 30 days.");
            }
            if (!least.containsKey(name) && !FREE.contains(name)) {
                throw new PolicyViolationException("Setting " + name + " is not allowed.");
            }
        });
    }

    @Override
    public void configure(Map<String, ?> configs) {}

    @Override
    public void close() {}
}
