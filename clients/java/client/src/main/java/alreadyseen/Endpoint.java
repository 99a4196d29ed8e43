package alreadyseen;

import io.grpc.ChannelCredentials;
import io.grpc.ConnectivityState;
import io.grpc.Deadline;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.netty.NettyChannelBuilder;
import io.grpc.stub.MetadataUtils;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.socket.nio.NioDomainSocketChannel;
import io.netty.channel.socket.nio.NioSocketChannel;

import java.net.UnixDomainSocketAddress;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** One address of the server, and the gRPC channel to it. */
record Endpoint(String address, ManagedChannel channel) {
    static final String DEFAULT_HOST = "127.0.0.1";

    private static final int DEFAULT_PORT = 7433;
    private static final String UNIX = "unix:";
    private static final Pattern HOST_AND_PORT =
            Pattern.compile("(\\[[^\\s/]+]|[^\\s/:]*)(?::([0-9]{1,5}))?");

    /** Checks the address. The first call connects. */
    static Endpoint open(String address, Security security, EventLoopGroup eventLoop) {
        NettyChannelBuilder builder =
                builderFor(address, security.channelCredentials())
                        .eventLoopGroup(eventLoop)
                        // No listener here blocks, so this saves a thread switch for each reply.
                        .directExecutor()
                        // A reply is bounded by its request, and can pass gRPC's 4 MiB.
                        .maxInboundMessageSize(Integer.MAX_VALUE)
                        // A crawler's proxy is for the pages that it fetches.
                        .proxyDetector(target -> null)
                        // A resend must state its age, so it cannot be left to gRPC.
                        .disableRetry()
                        .disableServiceConfigLookUp()
                        // Without pings, a call with no timeout could outlive its server.
                        .keepAliveTime(15, TimeUnit.SECONDS)
                        .keepAliveTimeout(15, TimeUnit.SECONDS);
        if (security.serverName != null) {
            builder.overrideAuthority(security.serverName);
        }
        if (security.token != null) {
            Metadata headers = new Metadata();
            headers.put(
                    Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER),
                    "Bearer " + security.token);
            builder.intercept(MetadataUtils.newAttachHeadersInterceptor(headers));
        }
        return new Endpoint(address, builder.build());
    }

    private static NettyChannelBuilder builderFor(String address, ChannelCredentials credentials) {
        if (address.startsWith(UNIX) && !address.equals(UNIX)) {
            var path = UnixDomainSocketAddress.of(address.substring(UNIX.length()));
            return NettyChannelBuilder.forAddress(path, credentials)
                    .channelType(NioDomainSocketChannel.class, UnixDomainSocketAddress.class)
                    // gRPC sets this by default, and Netty warns that a unix socket lacks it.
                    .withOption(ChannelOption.SO_KEEPALIVE, null)
                    .overrideAuthority("localhost");
        }
        Matcher parts = HOST_AND_PORT.matcher(address);
        if (!address.isEmpty() && parts.matches()) {
            String host = parts.group(1).isEmpty() ? DEFAULT_HOST : parts.group(1);
            int port = parts.group(2) == null ? DEFAULT_PORT : Integer.parseInt(parts.group(2));
            if (port > 0 && port < 65536) {
                return NettyChannelBuilder.forAddress(host, port, credentials)
                        .channelType(NioSocketChannel.class);
            }
        }
        throw new IllegalArgumentException(
                "the address \"" + address + "\" is not HOST:PORT or unix:PATH");
    }

    /** Waits until the channel is connected, or has failed, so that a call on it will say why. */
    void awaitConnection(Deadline deadline) throws InterruptedException {
        ConnectivityState state;
        while ((state = channel.getState(true)) == ConnectivityState.IDLE
                || state == ConnectivityState.CONNECTING) {
            CountDownLatch changed = new CountDownLatch(1);
            channel.notifyWhenStateChanged(state, changed::countDown);
            long left = deadline.timeRemaining(TimeUnit.NANOSECONDS);
            if (!changed.await(left, TimeUnit.NANOSECONDS)) {
                throw Status.UNAVAILABLE.withDescription("no connection").asRuntimeException();
            }
        }
    }

    AlreadySeenException translate(Status status) {
        // gRPC describes every network fault as "io exception", and puts the facts in the cause.
        Throwable cause = status.getCause();
        String why =
                cause == null || cause.getMessage() == null
                        ? status.getDescription()
                        : cause.getMessage();
        return new AlreadySeenException(
                status.getCode(), address + ": " + why + " (" + status.getCode() + ")");
    }
}
