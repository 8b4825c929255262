package jtally;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;

/**
 * Marks the current thread's samples, so that a profile can be split by route, tenant or job.
 *
 * <pre>{@code
 * try (Labels.Scope scope = Labels.set("route", "/cart")) {
 *     handle(request);
 * }
 * }</pre>
 *
 * Labels never load the agent. Without it they mark nothing; if it comes later, it sees the scopes that are open.
 */
public final class Labels {
    /** A longer key or value is cut to this many characters, the last of which is an ellipsis. */
    public static final int MAX_LENGTH = 256;
    /** A sample carries this many keys at most: those of the innermost scopes. */
    public static final int MAX_KEYS = 32;
    /** Scopes nested deeper do nothing, so that scopes which are never closed cannot fill the heap. */
    public static final int MAX_DEPTH = 1024;

    private Labels() {}

    /** Labels this thread until the scope is closed. A null value hides the key's outer value. */
    public static Scope set(String key, String value) {
        return open(cut(Objects.requireNonNull(key, "key")), value == null ? null : cut(value), null);
    }

    /** This thread's labels. */
    public static Map<String, String> current() {
        Scope scope = LabelPage.innermost();
        return scope == null ? Collections.emptyMap() : scope.labels();
    }

    /** A task that runs with the labels that this thread has now, on whichever thread. */
    public static Runnable wrap(Runnable task) {
        Objects.requireNonNull(task, "task");
        Map<String, String> labels = current();
        return () -> {
            Scope scope = open(null, null, labels);
            try {
                task.run();
            } finally {
                scope.close();
            }
        };
    }

    /** A task that runs with the labels that this thread has now, on whichever thread. */
    public static <T> Callable<T> wrap(Callable<T> task) {
        Objects.requireNonNull(task, "task");
        Map<String, String> labels = current();
        return () -> {
            Scope scope = open(null, null, labels);
            try {
                return task.call();
            } finally {
                scope.close();
            }
        };
    }

    /** An executor whose tasks run with the labels of the thread that submits them. */
    public static Executor wrap(Executor executor) {
        Objects.requireNonNull(executor, "executor");
        return task -> executor.execute(wrap(task));
    }

    /** An executor whose tasks run with the labels of the thread that submits them. */
    public static ExecutorService wrap(ExecutorService executor) {
        return new LabellingExecutor(Objects.requireNonNull(executor, "executor"));
    }

    private static String cut(String text) {
        if (text.length() <= MAX_LENGTH) {
            return text;
        }
        int end = MAX_LENGTH - 1;
        return text.substring(0, Character.isLowSurrogate(text.charAt(end)) ? end - 1 : end) + '\u2026';
    }

    private static Scope open(String key, String value, Map<String, String> carried) {
        Scope scope = new Scope(LabelPage.innermost(), key, value, carried);
        if (scope.depth > MAX_DEPTH) {
            scope.thread = null;
        } else {
            LabelPage.enter(scope);
        }
        return scope;
    }

    /** The time during which a label is set. */
    public static final class Scope implements AutoCloseable {
        /** Null once the scope is closed. */
        Thread thread = Thread.currentThread();
        final Scope outer;
        /** Where samples find this scope; null if there was no room. */
        LabelPage page;
        long serial;

        private final int depth;
        private final String key;
        private final String value;
        /** Another thread's labels, which stand in for the key, the value and the outer scopes. */
        private final Map<String, String> carried;

        private Scope(Scope outer, String key, String value, Map<String, String> carried) {
            this.outer = outer;
            this.depth = outer == null ? 1 : outer.depth + 1;
            this.key = key;
            this.value = value;
            this.carried = carried;
        }

        Map<String, String> labels() {
            Map<String, String> labels = new LinkedHashMap<>();
            Scope scope = this;
            for (; scope != null && scope.carried == null; scope = scope.outer) {
                add(labels, scope.key, scope.value);
            }
            if (scope != null) {
                for (Map.Entry<String, String> label : scope.carried.entrySet()) {
                    add(labels, label.getKey(), label.getValue());
                }
            }
            labels.values().removeAll(Collections.singleton(null));
            return Collections.unmodifiableMap(labels);
        }

        private static void add(Map<String, String> labels, String key, String value) {
            if (labels.size() < MAX_KEYS && !labels.containsKey(key)) {
                labels.put(key, value);
            }
        }

        /**
         * Ends this scope, and any that are still open inside it. A second call does nothing.
         *
         * @throws IllegalStateException if another thread opened it
         */
        @Override
        public void close() {
            Thread owner = thread;
            if (owner == null) {
                return;
            }
            if (owner != Thread.currentThread()) {
                throw new IllegalStateException("a label's scope must be closed by the thread that opened it, "
                        + owner.getName() + "; Labels.wrap carries labels to another thread");
            }
            for (Scope scope = LabelPage.innermost(); scope != null && scope.depth > depth; scope = scope.outer) {
                LabelPage.leave(scope);
            }
            LabelPage.leave(this);
        }
    }
}
