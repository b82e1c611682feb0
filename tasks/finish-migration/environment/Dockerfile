FROM replay-base
WORKDIR /app
COPY setup.sh 001_initial.sql 002_cents.sql /setup/
RUN bash /setup/setup.sh && rm -r /setup
