import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.*;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.state.Stores;

/** Puts the keys of the topic `clicks` into each kind of store that Kafka Streams has. */
public class Shop {
    public static void main(String[] args) throws Exception {
        var builder = new StreamsBuilder();
        var hour = Duration.ofHours(1);
        var windows = TimeWindows.ofSizeWithNoGrace(hour);
        KStream<String, String> clicks = builder.stream("clicks", Consumed.with(Serdes.String(), Serdes.String()));
        KStream<String, String> views = builder.stream("views");
        var byKey = clicks.groupByKey();
        byKey.count(Materialized.as("table"));
        byKey.reduce((a, b) -> b, Materialized.as(Stores.persistentVersionedKeyValueStore("versioned", hour)));
        byKey.windowedBy(SessionWindows.ofInactivityGapWithNoGrace(hour)).count(Materialized.as("session"));
        byKey.windowedBy(windows).count(Materialized.as("window"))
            .suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()).withName("suppress"));
        clicks.selectKey((key, value) -> Long.valueOf(key))
            .groupByKey(Grouped.with("long", Serdes.Long(), Serdes.String()))
            .windowedBy(windows).count(Materialized.as("long-window"));
        clicks.leftJoin(views, (a, b) -> a, JoinWindows.ofTimeDifferenceWithNoGrace(hour),
            StreamJoined.<String, String, String>as("join").withName("join"));
        KTable<String, String> orders = builder.table("orders", Materialized.as("orders"));
        orders.join(clicks.toTable(Materialized.as("customers")), customer -> customer, (a, b) -> a, TableJoined.as("owner"));

        var settings = new Properties();
        settings.put("application.id", "shop");
        settings.put("bootstrap.servers", args[0]);
        settings.put("state.dir", args[1]);
        settings.put("commit.interval.ms", "100");
        settings.put("repartition.purge.interval.ms", "86400000");
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        var streams = new KafkaStreams(builder.build(), settings);
        streams.setUncaughtExceptionHandler(error -> {
            error.printStackTrace();
            return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
        });
        streams.start();
    }
}
