FROM replay-base
WORKDIR /app
COPY setup.sh /setup/
RUN bash /setup/setup.sh && rm -r /setup
