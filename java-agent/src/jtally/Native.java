package jtally;

import java.nio.ByteBuffer;

/** The agent binds these methods in every class of this name, whichever class loader has it. */
final class Native {
    private Native() {}

    static boolean isBound() {
        try {
            call("api", "ping", "");
            return true;
        } catch (UnsatisfiedLinkError absent) {
            return false;
        }
    }

    /** The origins and operations are listed in the agent's natives.rs. */
    static native String call(String origin, String operation, String argument);

    static native byte[] readStream(long stream);

    static native void addLabelPage(Object page, ByteBuffer slots);
}
