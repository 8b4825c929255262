package jtally.harness;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.logging.Level;
import java.util.logging.Logger;
import java.util.stream.Stream;
import javax.management.Attribute;
import javax.management.JMException;
import javax.management.MBeanServerConnection;
import javax.management.ObjectName;
import javax.management.RuntimeMBeanException;
import javax.management.remote.JMXConnectorFactory;
import javax.management.remote.JMXServiceURL;

/** The MBean of another JVM, used as a client without jtally's classes uses it. */
public record Jmx(MBeanServerConnection server, ObjectName name) {
    private static final Logger CLIENT_LOG = Logger.getLogger("javax.management.remote");

    static {
        // A client warns again and again that a finished test's JVM is gone.
        CLIENT_LOG.setLevel(Level.SEVERE);
    }

    /** Connects to a workload that has called {@code Managed.serve}. */
    public static Jmx connect(Child jvm) throws IOException, InterruptedException, JMException {
        return connect(jvm.expect("jmx"));
    }

    public static Jmx connect(String url) throws IOException, JMException {
        MBeanServerConnection server = JMXConnectorFactory.connect(new JMXServiceURL(url)).getMBeanServerConnection();
        return new Jmx(server, new ObjectName("jtally:type=Profiler"));
    }

    public Object get(String attribute) throws IOException, JMException {
        return server.getAttribute(name, attribute);
    }

    /** Like {@link #call}, this throws the MBean's own exception. */
    public void set(String attribute, String value) throws IOException, JMException {
        try {
            server.setAttribute(name, new Attribute(attribute, value));
        } catch (RuntimeMBeanException wrapper) {
            throw wrapper.getTargetException();
        }
    }

    /** The arguments are strings and longs. */
    public Object call(String operation, Object... arguments) throws IOException, JMException {
        String[] types = Stream.of(arguments)
                .map(argument -> argument instanceof Long ? "long" : "java.lang.String")
                .toArray(String[]::new);
        try {
            return server.invoke(name, operation, arguments, types);
        } catch (RuntimeMBeanException wrapper) {
            throw wrapper.getTargetException();
        }
    }

    public Recording dump(String file) throws IOException, JMException {
        return Recording.read(Path.of((String) call("dump", file)));
    }

    public Recording download() throws IOException, JMException {
        Path file = Sandbox.newFolder().resolve("download.jfr");
        Object stream = call("openStream");
        try (OutputStream out = Files.newOutputStream(file)) {
            for (byte[] block; (block = (byte[]) call("readStream", stream)) != null; ) {
                out.write(block);
            }
        }
        call("closeStream", stream);
        return Recording.read(file);
    }
}
