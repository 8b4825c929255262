import java.util.Collections;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import jtally.Labels;

/** Goes past the limits of labels and misuses them, and prints what the thread's labels then are. */
public final class LabelRules {
    private LabelRules() {}

    public static void main(String[] args) {
        Labels.Scope outer = Labels.set("a", "1");
        Labels.Scope inner = Labels.set("b", "2");
        show("nested");
        try {
            CompletableFuture.runAsync(inner::close, task -> new Thread(task).start()).join();
        } catch (CompletionException refusal) {
            show(refusal.getCause().getClass().getSimpleName());
        }
        outer.close();
        Labels.Scope later = Labels.set("c", String.join("", Collections.nCopies(1000, "😀")));
        inner.close();
        outer.close();
        System.out.println("long " + Labels.current().get("c").replace("😀", "x"));

        for (int i = 0; i < 100; i++) {
            Labels.set("key" + i, "v");
        }
        System.out.println("keys " + Labels.current().size() + " " + Labels.current().containsKey("key99"));

        // These would not fit in the small heap that the test gives us.
        for (int i = 0; i < 2_000_000; i++) {
            Labels.set("never closed", Integer.toString(i));
        }
        later.close();
        show("closed");
        for (int i = 0; i < 2_000_000; i++) {
            Labels.set("request", Integer.toString(i)).close();
        }
    }

    private static void show(String when) {
        System.out.println(when + " " + new TreeMap<>(Labels.current()));
    }
}
