import java.lang.management.ManagementFactory;
import java.util.logging.LogManager;
import javax.management.MBeanServer;
import javax.management.MBeanServerFactory;
import javax.management.ObjectName;

/** Starts as an application server does: it uses ManagementFactory, then chooses a LogManager, then turns to JMX. */
public final class LateJmx {
    public static final class Manager extends LogManager {}

    private LateJmx() {}

    public static void main(String[] args) throws Exception {
        ObjectName name = new ObjectName("jtally:type=Profiler");
        ManagementFactory.getRuntimeMXBean().getInputArguments();
        System.out.println("ready");
        System.in.read();
        System.setProperty("java.util.logging.manager", "LateJmx$Manager");
        System.out.println("servers " + MBeanServerFactory.findMBeanServer(null).size());
        MBeanServer server = ManagementFactory.getPlatformMBeanServer();
        System.out.println("running " + (server.isRegistered(name) ? server.getAttribute(name, "Running") : "absent"));
        System.out.println("manager " + LogManager.getLogManager().getClass().getSimpleName());
    }
}
