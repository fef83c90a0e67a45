// A Kafka Streams app with exactly-once, the id check and state of a worker's size. It works out only
// W, for the fields that the workload uses, and has no other model and no transitions.

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.Properties;
import java.util.Random;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Materialized;

public class WOnly {
    // The state is a total and a weight for each channel, then the run of decisions, then W.
    static final int GATE = 0, MEMORY = 2, AUDIT = 4, DECISION = 6, RUN = 8, W = 9, SIZE = 10;
    // After it come the next slot of a ring of ids' hashes, the ring, and filler for the other models.
    static final int NEXT = SIZE * Double.BYTES, RING = NEXT + Long.BYTES, IDS = 1024;
    static final int LEAST_BYTES = RING + IDS * Long.BYTES;
    static final double DECAY = Math.pow(0.5, 1.0 / 20);
    static final ObjectMapper JSON = new ObjectMapper();
    static final AtomicLong records = new AtomicLong();
    static final Map<String, Double> scores = new ConcurrentHashMap<>();

    public static void main(String[] args) {
        var builder = new StreamsBuilder();
        builder.stream(args[2], Consumed.with(Serdes.String(), Serdes.ByteArray()))
            .groupByKey()
            .aggregate(
                () -> new byte[LEAST_BYTES],
                WOnly::aggregate,
                Materialized.with(Serdes.String(), Serdes.ByteArray()))
            .toStream()
            .foreach((key, state) -> scores.put(key, ByteBuffer.wrap(state).getDouble(W * Double.BYTES)));

        var config = new Properties();
        config.put("bootstrap.servers", args[0]);
        config.put("application.id", args[1]);
        config.put("state.dir", "state");
        config.put("processing.guarantee", "exactly_once_v2");
        config.put("commit.interval.ms", 5000);
        config.put("producer.transaction.timeout.ms", 60_000);
        config.put("statestore.cache.max.bytes", 512L << 20); // so that it writes only at commits
        var streams = new KafkaStreams(builder.build(), config);
        Runtime.getRuntime().addShutdownHook(new Thread(WOnly::finish));
        streams.start();
    }

    static byte[] aggregate(String key, byte[] value, byte[] stored) {
        records.incrementAndGet();
        JsonNode action;
        try {
            action = JSON.readTree(value);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        var out = ByteBuffer.wrap(action.has("bytes") ? seeded(action.get("bytes").asInt()) : stored);
        if (action.has("id") && !admit(out, action.get("id").asText())) return stored;
        var state = new double[SIZE];
        out.asDoubleBuffer().get(state);
        step(state, action);
        out.asDoubleBuffer().put(state);
        return out.array();
    }

    static byte[] seeded(int size) {
        var bytes = new byte[Math.max(size, LEAST_BYTES)];
        new Random().nextBytes(bytes);
        return ByteBuffer.wrap(bytes).putLong(NEXT, 0).array();
    }

    static boolean admit(ByteBuffer stored, String id) {
        long hash = 0xcbf29ce484222325L; // FNV-1a
        for (int n = 0; n < id.length(); n++) hash = (hash ^ id.charAt(n)) * 0x100000001b3L;
        for (int n = 0; n < IDS; n++) if (stored.getLong(RING + n * Long.BYTES) == hash) return false;
        int next = (int) stored.getLong(NEXT);
        stored.putLong(RING + next * Long.BYTES, hash).putLong(NEXT, (next + 1) % IDS);
        return true;
    }

    static void step(double[] state, JsonNode action) {
        switch (action.path("kind").asText()) {
            case "task" -> move(state, GATE, action.path("verdict").asText().equals("green") ? 1 : 0);
            case "dispatch" -> move(state, GATE, action.path("outcome").asText().equals("clean") ? 1 : 0);
            case "memory_write" -> move(state, MEMORY, (6 - action.path("rules_broken").size()) / 6.0);
            case "receipt" -> move(state, AUDIT, action.path("faults").isEmpty() ? 1 : 0);
            case "decision" -> {
                double score = action.path("score").asDouble(), sign = Math.signum(score);
                state[RUN] = state[RUN] * sign > 0 ? state[RUN] + sign : sign;
                double repeats = Math.max(1, Math.min(Math.abs(state[RUN]), 3));
                for (int n = 0; n < repeats; n++) move(state, DECISION, (1 + score) / 2);
            }
            case "seed" -> {
                for (int n = 0; n < SIZE; n++) state[n] = action.path("state").path(n).asDouble();
            }
            default -> { }
        }
    }

    static void move(double[] state, int channel, double x) {
        state[channel] = DECAY * state[channel] + x;
        state[channel + 1] = DECAY * state[channel + 1] + 1;
        double product = 1;
        for (int each = GATE; each <= DECISION; each += 2) {
            product *= (state[each] + 0.5) / (state[each + 1] + 1);
        }
        state[W] = Math.pow(product, 0.25);
    }

    static void finish() {
        try {
            JSON.writeValue(new File("tally.json"), Map.of("records", records.get(), "w", scores));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        Runtime.getRuntime().halt(0); // or SIGTERM would count as a failure
    }
}
