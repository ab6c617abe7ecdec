import configparser
import sys

settings = configparser.ConfigParser()
settings.read("server.ini")
if settings.getint("server", "port") != 8080:
    sys.exit("server.ini: port must be 8080")
print("server.ini is fine")
