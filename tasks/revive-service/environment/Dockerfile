FROM replay-base
WORKDIR /app
COPY setup.sh server.py /setup/
RUN bash /setup/setup.sh && rm -r /setup
